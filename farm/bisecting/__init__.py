"""Finding the commit, or the build, at which some cases broke.

`choosing` settles the cell and the two ends. `searching` checks both ends, and then asks a list of
`candidates` which one to try next until none is left. `builds` makes a commit's bundle in a
checkout from `repository`, and a `Judge` says whether a bundle is good or bad. `report` lays the
answer out. Nothing here adds a run to the store.
"""
