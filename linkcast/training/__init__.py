"""The life of a model, the same for each kind: trained, compared, promoted, served."""
