"""Each kind of wrong verdict, tried through the public interfaces."""
