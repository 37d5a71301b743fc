"""The conformance suite's driver. dlock's tests/conformance/README.md has its protocol."""

import os
import sys

if sys.argv[1:] == ["replay"]:
    import replay as mode
elif os.environ.get("DRIVER_HABITAT") == "gevent":
    from gevent import monkey

    monkey.patch_all()
    import in_gevent as mode
else:
    import in_asyncio as mode

mode.main()
