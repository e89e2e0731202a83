"""The library's calls as pages make them: cached, queued and admitted by cost."""
