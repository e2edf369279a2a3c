"""Which links a changing mesh has, or will have: GraphSAGE with an MLP over pairs of vertices."""
