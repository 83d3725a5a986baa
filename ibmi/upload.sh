#!/bin/sh
# upload.sh FILE HOST:FOLDER
# Delivers an extract for JRNEXPORT. It exits with 0 only if the whole file is there under its final name.
set -eu
PATH=$PATH:/QOpenSys/usr/bin
name=$(date -u +%Y%m%dT%H%M%SZ)-$$.bin

# With -b, sftp asks for no password and stops at the first command that fails.
# Records are mostly padding, hence -C.
exec sftp -b - -C -o ConnectTimeout=30 -o ServerAliveInterval=15 "${2%%:*}" <<END
cd "${2#*:}"
put "$1" $name.part
rename $name.part $name
END
