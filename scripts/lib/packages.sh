# shellcheck shell=bash
# Sourced by the scripts that need Debian packages.

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

installed_version() {
  dpkg-query --show --showformat='${db:Status-Status} ${Version}\n' "$1" 2>/dev/null | sed -n 's/^installed //p' | tail -n 1
}

available_version() { LC_ALL=C apt-cache policy "^${1//+/[+]}\$" 2>/dev/null | sed -n 's/^  Candidate: \([0-9]\)/\1/p'; }

# Prints the first of the alternatives in $2 for which the function $1 gives a version that will do.
choose_package() {
  local alternatives alternative version
  IFS='|' read -ra alternatives <<<"$2"
  for alternative in "${alternatives[@]}"; do
    version=$("$1" "${alternative%>=*}") || continue
    [[ -n $version ]] || continue
    if [[ $alternative != *'>='* ]] || dpkg --compare-versions "$version" ge "${alternative#*>=}"; then
      echo "${alternative%>=*}"
      return
    fi
  done
  return 1
}

# Installs whichever of the given packages are missing. Each is a name, or alternatives that end with Debian 12's, as in
# 'libboost-dev>=1.81|libboost1.81-dev'. Those that apt does not have, and on other distributions all, are only named:
# they may be there in another form. Fails if it cannot install the rest.
install_missing() {
  if ! has_apt; then
    echo "This system has no apt, so nothing is installed. Debian's names for what is needed: ${*##*|}" >&2
    return
  fi
  local wanted package missing=() available=() unavailable=() as_root=()
  for wanted in "$@"; do
    choose_package installed_version "$wanted" >/dev/null || missing+=("$wanted")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)

  # A container often comes with no lists of packages, and so with no way to tell what apt has.
  local updated=false
  if [[ -z $(apt-cache madison dpkg 2>/dev/null) ]]; then
    update_package_lists "${missing[*]##*|}" "${as_root[@]}" || return
    updated=true
  fi
  for wanted in "${missing[@]}"; do
    if package=$(choose_package available_version "$wanted"); then available+=("$package"); else unavailable+=("$wanted"); fi
  done
  ((${#unavailable[@]} == 0)) || echo "apt cannot supply these: ${unavailable[*]}" >&2
  ((${#available[@]} > 0)) || return 0

  $updated || update_package_lists "${available[*]}" "${as_root[@]}" || return
  echo "Installing ${available[*]}" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${available[@]}" >/dev/null
}

# update_package_lists PACKAGES [sudo] fails only for want of root's rights, and then says what to ask root for.
update_package_lists() {
  local as_root=("${@:2}")
  if ! { command -v "${as_root[0]:-true}" >/dev/null && "${as_root[@]}" true; }; then
    echo "Install these as root, then try again: apt-get install $1" >&2
    return 1
  fi
  # One source that is out of order need not keep the others from serving.
  "${as_root[@]}" apt-get update -qq >&2 || true
}
