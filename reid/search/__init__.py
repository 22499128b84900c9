"""Galleries: building them and searching them."""
