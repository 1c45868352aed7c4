"""The paper's experiments, run with the product's own training, selection and evaluation.

`catalog` names them and needs no torch. `material` is what they work on, `runner` drives one, and each
design has a module that lists its runs and reads their results.
"""
