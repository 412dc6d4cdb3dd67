"""The form of every LP and convex QP: solving, polishing, checking, and sensitivity."""
