"""From a data file or a data frame to a tuned model. docs/tables.md describes each decision.

Each of these imports only from those below it:

    training      tuning and fitting a model for an encoded table
    diagnostics   warnings about a score: leakage, repeated groups, drift
    evaluation    held-out scores and permutation importance
    selection     metrics, folds and the parameter search
    model         `TableModel`, and the record that is saved and pickled
    encoding      from a whole table to a matrix and its targets
    target        the column to predict, and its task
    features      each column's type, and its features
    files         reading and writing files
    table         `Table`, and parsing its cells as numbers and dates

Released pickles name the classes in `model`, `encoding`, `target`, `features` and `table`, so those classes must
keep their modules and their names.
"""

from widemargin.tables.files.reading import read_examples

__all__ = ["read_examples"]
