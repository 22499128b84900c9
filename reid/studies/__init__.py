"""The papers' tables as studies: their rows, and ours beside theirs."""
