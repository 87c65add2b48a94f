#include "metadef/tiling.h"

#include <algorithm>
#include <stdexcept>

namespace opwright::metadef {

void TilingTemplates::Add(std::string_view architecture, int priority,
                          const TilingTemplate& tiling_template) {
  for (const Entry& entry : entries_) {
    if (entry.architecture == architecture && entry.priority == priority) {
      throw std::logic_error(std::string("tiling templates '") + entry.tiling_template.name +
                             "' and '" + tiling_template.name +
                             "' have the same op, architecture and priority");
    }
  }
  if (entries_.size() == kCapacity) throw std::length_error("an op has too many tiling templates");
  entries_.push_back({std::string(architecture), priority, tiling_template});
  std::ranges::sort(entries_, {}, [](const Entry& entry) {
    return std::pair(entry.priority, entry.architecture == kAnyArchitecture);
  });
}

Status TilingTemplates::Select(const TilingContext& context, Tiling& tiling, Choice& choice) const {
  const std::string_view architecture = context.platform().architecture;
  for (const Entry& entry : entries_) {
    if (entry.architecture != kAnyArchitecture && entry.architecture != architecture) continue;
    const TilingTemplate& candidate = entry.tiling_template;
    // Nothing that a declining template wrote may reach the next one's kernel.
    new (&tiling) Tiling;
    const Verdict verdict = candidate.tile(context, tiling);
    if (!verdict.status().ok()) {
      return Status::Error("tiling template '", candidate.name,
                           "' failed: ", verdict.status().message());
    }
    if (verdict.decline_reason() == nullptr) {
      choice.chosen = &candidate;
      return Status::Ok();
    }
    choice.refusals.push_back({candidate.name, verdict.decline_reason()});
  }
  std::string reasons = choice.refusals.empty() ? ": none is registered" : "";
  for (const Refusal& refusal : choice.refusals) {
    reasons += std::string("\n  ") + refusal.template_name + ": " + refusal.reason;
  }
  return Status::Error("no tiling template is capable on architecture '", architecture, "'",
                       reasons);
}

}  // namespace opwright::metadef
