"""The view of one match, as a page of the evaluator or as a part of a static report."""
