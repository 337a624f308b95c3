"""Each module is one agent. It finds the mesh and its own key in the environment."""
