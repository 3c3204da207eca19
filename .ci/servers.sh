# Sourced by .ci/run. Installs the servers that `make test-s3` and `make test-trino` start, once, and tells the tests
# where they are. Needs micromamba.

scopedrift_servers="${XDG_CACHE_HOME:-$HOME/.cache}/scopedrift-servers"

# install_server FOLDER PACKAGE. The marker is written last, so an install that was cut off is done again.
install_server() {
	[ "$(cat "$scopedrift_servers/$1/.installed" 2>/dev/null)" = "$2" ] && return 0
	rm -rf "${scopedrift_servers:?}/$1" &&
		micromamba create --yes --quiet --prefix "$scopedrift_servers/$1" --override-channels --channel conda-forge "$2" &&
		echo "$2" >"$scopedrift_servers/$1/.installed"
}

install_server seaweedfs seaweedfs=4.18 || return 1
install_server trino trino-server=434 || return 1

export SCOPEDRIFT_WEED="$scopedrift_servers/seaweedfs/bin/weed"
export SCOPEDRIFT_TRINO_HOME="$scopedrift_servers/trino/opt/trino-server"
export SCOPEDRIFT_JAVA="$scopedrift_servers/trino/lib/jvm/bin/java"
