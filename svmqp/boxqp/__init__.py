"""The box QP, which is the dual of every kernel machine: solving, polishing and checking."""
