. "${0%/*}/wine.sh"
