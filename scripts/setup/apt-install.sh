#!/bin/sh
# Installs one Debian package for its programs alone: its service is not started, now or at boot. Run as root.
# Usage: apt-install.sh <package> <oldest version that will do>
set -eu
package=$1
export DEBIAN_FRONTEND=noninteractive LC_ALL=C

apt-get update -qq || echo 'Going on with the package lists that could be read.'
candidate=$(apt-cache policy "$package" | sed -n 's/^ *Candidate: \([0-9]*:\)\{0,1\}//p')
if [ -n "$candidate" ] && [ "$candidate" != '(none)' ] && dpkg --compare-versions "$candidate" lt "$2"; then
  echo "apt has $package $candidate, which is older than $2." >&2
  exit 1
fi

# Debian's packages ask this program before they start a service. One that is there already is the administrator's.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
  trap 'rm -f $policy' EXIT
  trap 'exit 1' HUP INT TERM
  printf '#!/bin/sh\nexit 101\n' >$policy
  chmod 755 $policy
fi

apt-get install -y -qq --no-install-recommends "$package"
systemctl disable "$package" >/dev/null 2>&1 || true
