"""Person re-identification. The public Python interface is `reid.api`."""
