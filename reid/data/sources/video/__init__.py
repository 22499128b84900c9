"""From video to crops of tracked people."""
