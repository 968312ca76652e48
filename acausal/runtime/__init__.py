"""The native solver of the DAE G(t, z, d) = 0. It knows only arrays and the addresses of kernels.

- `z` holds the variables and their time derivatives. A *place* is an index into z.
- The `knowns` hold the time, a few flags and the discrete states d; see `core.knowns`. A *position*
  is an index into them. The *point* is z followed by the knowns.
- A *square system* chooses as many places as G has rows. A *column* is an index into those.
- A *mode* is a setting of the discrete states that choose among the branches of the equations.
- An *elapsed* time is counted from the last restart of the integrator.

`loop.advance` drives a run. Routines cannot allocate or raise, so they return a code from `status`.
A field that points to an optional record is valid only if its flag is set.
"""
