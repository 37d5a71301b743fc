# shellcheck shell=bash
# The node's addresses and its bridge.

read -ra FAMILIES <<<"${NODE_IP_FAMILIES:-6 4}"
[[ ${FAMILIES[*]} =~ ^(4|6|4\ 6|6\ 4)$ ]] || die 'NODE_IP_FAMILIES must be 4, 6, "4 6" or "6 4"'

address() { # FAMILY WHAT
  case $1:$2 in
    4:node) echo 10.244.0.1 ;;
    4:pods) echo 10.244.0.0/24 ;;
    4:api) echo 10.96.0.1 ;;
    4:services) echo 10.96.0.0/16 ;;
    6:node) echo fd00:244::1 ;;
    6:pods) echo fd00:244::/64 ;;
    6:api) echo fd00:96::1 ;;
    6:services) echo fd00:96::/112 ;;
  esac
}

# Prints one for each family, joined by commas.
addresses() { # WHAT [PREFIX [SUFFIX]]
  local family
  for family in "${FAMILIES[@]}"; do
    echo "${2:-}$(address "$family" "$1")${3:-}"
  done | paste -sd ,
}

forward() { # FAMILY
  local tables=iptables switch=ipv4/ip_forward
  [[ $1 == 4 ]] || tables=ip6tables switch=ipv6/conf/all/forwarding
  echo 1 >/proc/sys/net/$switch
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-$tables || die "needs the br_netfilter kernel module"
}

create_network() {
  local family pods
  echo node >/proc/sys/kernel/hostname
  # No address can be a duplicate here, and looking for one keeps it out of use for a while.
  [[ ${FAMILIES[*]} == 4 ]] || echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad ||
    die "this kernel has no IPv6: set NODE_IP_FAMILIES=4"
  ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip link set cni0 up
  for family in "${FAMILIES[@]}"; do
    pods=$(address "$family" pods)
    ip address add "$(address "$family" node)/${pods#*/}" dev cni0
    ip route add "$(address "$family" services)" dev cni0
    forward "$family"
  done
}

routes_to_api() {
  local save=iptables-save
  [[ ${FAMILIES[0]} == 4 ]] || save=ip6tables-save
  [[ $($save -t nat) == *default/kubernetes:https* ]]
}
