"""Who is who: decisions, crops that were cut anew, and who is held out or forgotten."""
