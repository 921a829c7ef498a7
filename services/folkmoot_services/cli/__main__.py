"""Makes `python -m folkmoot_services.cli` the same as `folkmoot`."""

from folkmoot_services.cli.main import main

main()
