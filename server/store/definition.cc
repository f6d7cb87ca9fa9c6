#include "server/store/definition.h"

#include <random>
#include <set>

#include "ingress/storage/packing.h"

namespace penstock::server {
namespace {

struct FlatDefinition {
  Definition alone;
  std::vector<uint64_t> uses;
};

void Fields(auto& io, FlatDefinition& it) {
  io(it.alone.id, it.alone.name, it.alone.statement, it.alone.options, it.uses);
}

// It follows the definitions, unless it is empty.
using SettledById = std::map<uint64_t, decltype(Definition::settled)>;

// Each comes after those that it uses.
void FlattenDefinition(const Definition& definition, std::set<uint64_t>& seen,
                       std::vector<FlatDefinition>& all) {
  if (!seen.insert(definition.id).second) return;
  FlatDefinition flat{{definition.id, definition.name, definition.statement, definition.options}};
  flat.alone.settled = definition.settled;
  for (const DefinitionPtr& used : definition.uses) {
    FlattenDefinition(*used, seen, all);
    flat.uses.push_back(used->id);
  }
  all.push_back(std::move(flat));
}

}  // namespace

uint64_t Definition::NewId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

std::string PackDefinition(const Definition& definition) {
  std::set<uint64_t> seen;
  std::vector<FlatDefinition> all;
  FlattenDefinition(definition, seen, all);
  SettledById settled;
  for (const FlatDefinition& each : all) {
    if (!each.alone.settled.empty()) settled[each.alone.id] = each.alone.settled;
  }
  return settled.empty() ? storage::Pack(all) : storage::Pack(all, settled);
}

DefinitionPtr UnpackDefinition(const std::string& packed) {
  std::vector<FlatDefinition> all;
  SettledById settled;
  storage::Unpack(packed + storage::Pack(settled), all, settled);
  if (all.empty()) throw Error("a definition is empty");
  std::map<uint64_t, DefinitionPtr> by_id;
  for (auto& [alone, uses] : all) {
    for (const uint64_t id : uses) {
      if (!by_id.contains(id)) throw Error("a definition uses one that is missing");
      alone.uses.push_back(by_id[id]);
    }
    alone.settled = std::move(settled[alone.id]);
    by_id[alone.id] = std::make_shared<const Definition>(alone);
  }
  return by_id[all.back().alone.id];
}

}  // namespace penstock::server
