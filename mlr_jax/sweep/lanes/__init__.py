"""A `vmap` that keeps the seeds on every array's last axis, so that each has a lane of a CPU's vectors.

`jax.vmap` puts them first. A small problem's own axes are then too short to vectorise, and each tiny matrix
product is a call into a library. So this replays one seed's traced program, an equation at a time.
A value is *laned* if it differs between seeds.
"""
