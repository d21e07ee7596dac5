"""The server's side of runs that workers carry out."""
