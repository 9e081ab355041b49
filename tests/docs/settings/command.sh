python "$SETTINGS/net.py"
