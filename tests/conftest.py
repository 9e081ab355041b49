import os

os.environ["KERATIN_CACHE"] = "off"  # also when pytest is run by hand
