# shellcheck shell=bash
# One subtree per hierarchy, listed in $STATE/cgroups, holds every process of the node.

cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }

# On v1 the node nests under the caller. On v2 a cgroup that has processes cannot delegate controllers.
cgroup_parents() {
  local controllers path dir
  if cgroup_v2; then echo /sys/fs/cgroup; return; fi
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    dir=/sys/fs/cgroup/${controllers:-unified}${path%/}
    if [[ -d $dir ]]; then echo "$dir"; fi
  done </proc/self/cgroup
}

new_cgroup() {
  local file
  mkdir "$1"
  for file in cpuset.cpus cpuset.mems; do
    if [[ -f $1/../$file && -f $1/$file ]]; then cat "$1/../$file" >"$1/$file"; fi
  done
}

# On a busy machine a cgroup gets the CPU of a single process, and the node has dozens.
weigh() {
  if [[ -f $1/cpu.shares ]]; then echo $((24 * 1024)) >"$1/cpu.shares"; fi
  if [[ -f $1/cpu.weight ]]; then echo $((24 * 100)) >"$1/cpu.weight"; fi
}

create_cgroups() {
  local parent name=k8s-node-$$-$RANDOM
  for parent in $(cgroup_parents); do
    echo "$parent/$name" >>"$STATE/cgroups"
    new_cgroup "$parent/$name"
    weigh "$parent/$name"
    new_cgroup "$parent/$name/daemons"
  done
}

join_cgroups() { # [CHILD]
  local dir
  while read -r dir; do echo 0 >"$dir/${1:-}/cgroup.procs"; done <"$STATE/cgroups"
}

remove_cgroups() { # fails until the killed processes are gone
  local dir pid status=0
  while read -r dir; do
    [[ -d $dir ]] || continue
    while read -r pid; do
      ((pid == 0)) || kill -KILL "$pid" || true
    done < <(find "$dir" -name cgroup.procs -exec cat {} +)
    find "$dir" -depth -type d -delete || status=1
  done <"$STATE/cgroups" 2>/dev/null
  return $status
}
