"""Dating a tree whose branch lengths are in substitutions per site."""
