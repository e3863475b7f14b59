# shellcheck shell=bash
# Starts pytest with our plugin, which does the listing and picks the files. Nothing here forks.

cd -P . || exit
export SHARDGATE_PYTEST_MODE=$1 SHARDGATE_PYTEST_ROOT=$PWD
# Parameters that come from a set are numbered in its order. If that changed from one process to the
# next, a steady failure would move from name to name, and pass for several flakes.
export PYTHONHASHSEED=${PYTHONHASHSEED:-0}
command=$SHARDGATE_COMMAND

from_path='^(python[0-9.]* -m )?pytest( |$)'
if [[ $command =~ $from_path && -x .venv/bin/python ]]; then
	# Another pytest would lack what is installed there, so its tests would fail at both commits.
	export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
	[[ $command != pytest* ]] || command="python -m $command"
elif [[ $command =~ $from_path ]]; then
	# The project may be installed from another checkout, and then it is not this commit.
	if [[ -d src && ! -e src/__init__.py ]]; then
		PYTHONPATH=$PWD/src${PYTHONPATH:+:$PYTHONPATH}
	fi
	PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
	[[ $command != pytest ]] || type -P pytest >/dev/null || command='python3 -m pytest'
fi

export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$SHARDGATE_ASSETS
# A command that sets its own PYTHONPATH would lose the plugin.
# shellcheck disable=SC2016
keep_plugin='PYTHONPATH="$SHARDGATE_ASSETS":'
eval "${command//PYTHONPATH=/$keep_plugin} -p shardgate_pytest"
