"""Methods that bound log Z: mean field, mini-buckets and tree-reweighted BP."""
