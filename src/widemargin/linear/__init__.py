"""Linear SVMs, solved for the weight vector itself, in time that is linear in the rows."""
