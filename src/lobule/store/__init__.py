"""All that Lobule keeps on disk: whose file it is, how it is replaced, and its version."""
