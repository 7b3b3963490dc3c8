"""Reading data files of any format as tables, and writing predictions."""
