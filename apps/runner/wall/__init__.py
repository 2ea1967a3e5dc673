"""The wall in a container pool, where commands run in containers beside the runner's.

Each of those runs `server`, which meets the runner once, in a folder that both have mounted. There
it is handed a listening socket whose name only the runner's container has. `client` stands for a
command on the runner's side: it passes on its arguments, variables and standard streams.
"""

MEETING_PLACE = "wall.sock"
MEETING_SECONDS = 300
