#pragma once

#include <cstdint>

#include "planner/logical/relation.h"

namespace penstock::planner {

// Of what a pruned relation computes. Partial states carry it, in logs and in Kafka, so the value for a given
// query can never change: tests/unit/server/split_test.cc has some.
uint64_t Fingerprint(const Relation& relation, const TimeZone& zone);

}  // namespace penstock::planner
