# shellcheck shell=bash
# Starts pytest with our plugin, which does the listing and picks the files. Nothing here forks.

cd -P . || exit
export SHARDGATE_PYTEST_MODE=$1 SHARDGATE_PYTEST_ROOT=$PWD
command=$SHARDGATE_COMMAND

if [[ $command == pytest ]]; then
	if [[ -x .venv/bin/pytest ]]; then
		export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
		command='python -m pytest'
	else
		# The project may be installed from another checkout, and then it is not this commit.
		if [[ -d src && ! -e src/__init__.py ]]; then
			PYTHONPATH=$PWD/src${PYTHONPATH:+:$PYTHONPATH}
		fi
		PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
		type -P pytest >/dev/null || command='python3 -m pytest'
	fi
fi

export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$SHARDGATE_ASSETS
# A command that sets its own PYTHONPATH would lose the plugin.
# shellcheck disable=SC2016
keep_plugin='PYTHONPATH="$SHARDGATE_ASSETS":'
eval "${command//PYTHONPATH=/$keep_plugin} -p shardgate_pytest"
