"""A panel member that is no language model: it reports the free space on this machine's disk.

Start it, and then from another terminal: folkmoot run examples/sensor.yaml
"""

import shutil

import folkmoot


@folkmoot.member("disk-sensor")
def free_space(request: folkmoot.MemberRequest) -> str:
    disk = shutil.disk_usage("/")
    return f"The disk has {disk.free / 1e9:.0f} GB free, out of {disk.total / 1e9:.0f} GB."


if __name__ == "__main__":
    folkmoot.serve(free_space)
