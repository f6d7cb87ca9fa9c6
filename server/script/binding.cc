#include "server/script/binding.h"

#include <utility>

#include "dsl/secrets.h"

namespace penstock::server {

Catalog::Entry DefineTable(const dsl::CreateTable& create, DefinitionPtr origin, Instance& instance,
                           bool restored) {
  TableSetting setting{LocalTimeZone(origin->options), SourceIdleTimeout(origin->options),
                       instance.config().files, instance.engine(),
                       create.temporary ? nullptr : instance.config().store};
  setting.files.checks_at_once = !restored;
  setting.context.local = instance.config().daemon ? &instance.local_carrier() : nullptr;
  setting.context.may_listen_anywhere = instance.may_listen_anywhere();
  if (!restored) {
    const auto settled = std::make_shared<Definition>(*origin);
    settled->settled = Table::Settle(create, setting.files);
    origin = settled;
  }
  setting.settled = origin->settled;
  if (setting.store != nullptr) setting.folder = setting.store->FolderOf(*origin);
  return {.table = Table::Define(create, setting),
          .definition = std::make_shared<std::string>(dsl::MaskSecrets(create.definition)),
          .origin = std::move(origin)};
}

Catalog::Entry DefineView(const dsl::CreateView& create, const SetOptions& options,
                          const planner::Catalog& names) {
  return {.view = std::make_shared<const planner::View>(
              planner::BindView(create, names, {.zone = &LocalTimeZone(options)})),
          .definition = std::make_shared<std::string>(dsl::MaskSecrets(create.definition))};
}

planner::PlanSettings PlanSettingsOf(const SetOptions& options, Instance& instance) {
  return {.grouping = instance.engine().config().grouping, .zone = &LocalTimeZone(options)};
}

}  // namespace penstock::server
