"""Electrical machines, linear actuators and the Peltier module.

A positive torque drives the flange towards positive `phi`.
"""

from acausal.components._shared.namespace import publish
from acausal.components.machines.ac_machines import *
from acausal.components.machines.dc_machines import *
from acausal.components.machines.map_motor import *
from acausal.components.machines.transducers import *

publish(globals())
