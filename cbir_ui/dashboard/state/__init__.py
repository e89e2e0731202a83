"""What belongs to one browser tab: its URL parameters, its session state and its uploads."""
