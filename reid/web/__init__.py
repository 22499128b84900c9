"""`reid serve`: the search and review pages, and the JSON behind them."""
