"""How an LP's optimum answers to its right-hand sides and costs."""
