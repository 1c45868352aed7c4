"""Reading a solution's text: its steps, formulas and final answer."""
