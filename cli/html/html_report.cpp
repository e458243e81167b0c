#include "cli/html/html_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/report/module_groups.h"
#include "analyzer/report/tensors.h"
#include "analyzer/report/words.h"
#include "analyzer/timeline/palette.h"
#include "cli/html/assets.h"
#include "cli/html/chart_data.h"
#include "cli/terminal/text.h"
#include "text/markup.h"

namespace pinscope::cli {
namespace {

using namespace analyzer::timeline;
using analyzer::Bytes;
using analyzer::MemoryReport;
using analyzer::Report;
using analyzer::Role;

// The limits on rows and on text hold all but the chart under 2 MB.
constexpr std::size_t kMostPageBytes = 4'800'000;
constexpr std::size_t kLongestName = 240;
constexpr std::size_t kLongestSentence = 1200;
constexpr std::size_t kMostRows = 20;
constexpr std::size_t kMostFrames = 12;
constexpr std::size_t kMostLoaders = 6;
constexpr std::size_t kMostWorkers = 64;
constexpr std::size_t kMostSlots = 16;

// The only way by which a job's text gets into the page.
std::string text_of(std::string_view raw, std::size_t longest = kLongestName) {
  const std::string clean = printable(raw);
  std::string out;
  for (std::string_view rest = clean; !rest.empty();) {
    if (out.size() > longest) return out + "…";
    const std::size_t bytes = first_character(rest).bytes;
    out += markup_escaped(rest.substr(0, bytes));
    rest.remove_prefix(bytes);
  }
  return out;
}

class Document {
 public:
  Document(const Report& report, const Catalog& catalog) : report_(report), catalog_(catalog) {}

  std::string body() && {
    add_heading();
    add_findings();
    add_chart();
    add_memories();
    add_loaders();
    add_autograd();
    add_notes();
    return std::move(out_);
  }

 private:
  template <class... Values>
  void add(fmt::format_string<Values...> markup, Values&&... values) {
    fmt::format_to(std::back_inserter(out_), markup, std::forward<Values>(values)...);
    out_ += '\n';
  }

  std::string title_of(const MemoryReport& memory) const {
    return text_of(analyzer::title_of(memory, report_));
  }

  std::string place_of(const std::string& file, std::uint32_t line) const {
    return fmt::format("{}:{}", text_of(short_path(file, report_.run)), line);
  }

  // The fullest of each space.
  std::vector<const MemoryReport*> main_memories() const {
    std::vector<const MemoryReport*> fullest;
    for (const MemoryReport& memory : report_.memory) {
      if (memory.peaks.reserved == 0 && !memory.blocks_are_unseen) continue;
      if (fullest.empty() || fullest.back()->space != memory.space) fullest.push_back(&memory);
      if (memory.peaks.allocated > fullest.back()->peaks.allocated) fullest.back() = &memory;
    }
    return fullest;
  }

  void add_heading() {
    add("<header><p class=brand>pinscope</p><h1>{}</h1><p class=dim>{}", text_of(catalog_.command),
        text_of(catalog_.facts));
    if (catalog_.mode == analyzer::Mode::dry_run)
      add("<span class='badge warning'>dry run: predicted, not measured</span>");
    if (report_.run.is_running) add("<span class='badge info'>still running</span>");
    if (!report_.run.is_running && !catalog_.is_complete)
      add("<span class='badge error'>cut short</span>");
    add("</p></header><div class=peaks>");
    for (const MemoryReport* memory : main_memories()) {
      add("<a href='#{}'><span>{}</span><b>{}</b><span class=dim>{}</span></a>",
          name_of(memory->space), title_of(*memory),
          memory->blocks_are_unseen ? "unseen" : human_bytes(memory->peaks.allocated),
          memory->moment ? "peak " + in_words(*memory->moment, report_.run) : "");
    }
    add("</div>");
  }

  void add_finding(const ShownFinding& finding, std::size_t place) {
    const std::string_view severity = analyzer::kSeverityNames[index(finding.severity)];
    add("<article class='finding {}{}'><h3><span class='badge {}'>{}</span> {}", severity,
        finding.is_part_of_previous ? " part" : "", severity, finding.id,
        text_of(finding.message, kLongestSentence));
    if (finding.landmark.track != kNoTrack) add("<button data-finding={}>Show</button>", place);
    add("</h3>");
    if (finding.where) {
      add("<p><span class=place>{}</span> <code>{}</code></p>", text_of(finding.where->label),
          text_of(finding.where->location.text));
    }
    for (std::size_t i = 0; i < std::min(finding.evidence.size(), kMostFrames); ++i)
      add("<p class=dim>{}</p>", text_of(finding.evidence[i], kLongestSentence));
    for (std::size_t i = 0; i < std::min(finding.fixes.size(), kMostFrames); ++i) {
      add("<p class=fix><i>{}</i><b>{}</b> <span class=dim>{}</span></p>", i == 0 ? "fix" : "or",
          text_of(finding.fixes[i].change, kLongestSentence),
          text_of(finding.fixes[i].effects, kLongestSentence));
    }
    add("</article>");
  }

  void add_findings() {
    add("<section id=findings><h2>Findings</h2>");
    if (catalog_.findings.empty()) add("<p class=dim>None.</p>");
    for (std::size_t i = 0; i < catalog_.findings.size(); ++i) add_finding(catalog_.findings[i], i);
    add("</section>");
  }

  void add_chart() {
    add("<section id=timeline><h2>Timeline</h2>");
    if (catalog_.tracks.empty())
      return add("<p class=dim>This trace has no memory to show.</p></section>");
    add("<noscript>The timeline needs JavaScript.</noscript><div class=controls><span "
        "class=dim>Stack by</span>");
    for (std::size_t i = 0; i < kGroupingNames.size(); ++i)
      add("<button data-grouping={}>{}</button>", i, kGroupingNames[i]);
    add("<span class=dim id=range></span><button id=peak>Peak</button><button id=whole>Whole "
        "run</button></div>"
        "<canvas id=chart tabindex=0 role=img aria-label='Memory over time'></canvas><div "
        "id=legend></div>"
        "<div id=tooltip hidden></div>"
        "<p class=dim>Drag to zoom in, Shift + drag to pan, Ctrl + wheel or W, A, S and D for "
        "either. Each "
        "column shows the most that was held in its time, so no peak is hidden. It is finest "
        "around the "
        "peak and the findings; <code>pinscope view</code> has every block.");
    const auto wholes = std::ranges::count(catalog_.tracks, false, &Track::is_part);
    if (std::ssize(charted_tracks(catalog_)) < wholes)
      add("Of {} tracks, these are the fullest.", wholes);
    add("</p></section>");
  }

  void add_row(Bytes bytes, Bytes whole, Rgb paint, const std::string& name,
               const std::string& detail = "") {
    add("<tr><td class=size title='{} bytes'>{}<td class=share><span "
        "style='width:{:.1f}%;background:#{:06x}'>"
        "</span><td class='size dim'>{}<td>{}<td class=dim>{}",
        bytes, human_bytes(bytes), std::min(100.0, 100.0 * bytes / std::max<Bytes>(whole, 1)),
        paint, text_of(percent(bytes, whole)), name, detail);
  }

  void add_modules(const std::vector<analyzer::NamedBytes>& modules, Bytes whole, Rgb paint) {
    if (modules.empty()) return;
    const std::vector<analyzer::ModuleGroup> groups = grouped(modules);
    add("<div><h3>Modules</h3><table class=modules>");
    for (std::size_t i = 0; i < std::min(groups.size(), kMostRows); ++i)
      add_row(groups[i].total.bytes, whole, paint, text_of(groups[i].name()),
              text_of(groups[i].kind()));
    add("</table></div>");
  }

  void add_lines(const MemoryReport& memory) {
    constexpr std::ptrdiff_t kMostLibraryLines = 5;
    if (memory.top_sites.empty()) return;
    add("<h3>Lines</h3><table class=lines>");
    for (const analyzer::SiteReport& site : memory.top_sites) {
      std::string frames;
      for (std::size_t i = 0; i < std::min(site.stack.size(), kMostFrames); ++i) {
        frames += fmt::format("<li>{} ({})", text_of(site.stack[i].function),
                              place_of(site.stack[i].file, site.stack[i].line));
      }
      if (site.stack.size() > kMostFrames) frames += "<li>…";
      add_row(
          site.bytes, memory.peaks.allocated, colour_of(site.role),
          fmt::format("<span class=place>{}</span>",
                      place_of(site.location.file, site.location.line)),
          fmt::format("<details><summary><code>{}</code> <span class=dim>{}</span></summary>{}, "
                      "mostly {}<ol>{}</ol></details>",
                      text_of(site.location.text), text_of(facts_of(site)),
                      counted(site.blocks, "block"), name_of(site.role), frames));
      for (const analyzer::SiteReport& line :
           site.library_lines | std::views::take(kMostLibraryLines)) {
        add_row(line.bytes, memory.peaks.allocated, colour_of(line.role),
                fmt::format("<span class=dim>in {}</span>",
                            place_of(line.location.file, line.location.line)),
                fmt::format("<code>{}</code> <span class=dim>{}</span>",
                            text_of(line.location.text), text_of(facts_of(line))));
      }
    }
    add("</table>");
  }

  void add_others(const MemoryReport& fullest) {
    std::vector<const MemoryReport*> all;
    for (const MemoryReport& memory : report_.memory) {
      if (memory.space == fullest.space) all.push_back(&memory);
    }
    if (all.size() < 2) return;
    std::ranges::stable_sort(all, std::greater{},
                             [](const MemoryReport* m) { return m->peaks.allocated; });
    add("<h3>{}</h3><table class=others>",
        all.size() > kMostRows ? fmt::format("The fullest {} of {}", kMostRows, all.size())
                               : "Each one's peak");
    for (std::size_t i = 0; i < std::min(all.size(), kMostRows); ++i)
      add_row(all[i]->peaks.allocated, fullest.peaks.allocated, colour_of(Role::other),
              title_of(*all[i]));
    add("</table>");
  }

  void add_memories() {
    for (const MemoryReport* memory : main_memories()) {
      add("<section id={}><h2>{} <span class=dim>", name_of(memory->space), title_of(*memory));
      if (memory->blocks_are_unseen) {
        add("its tensors could not be seen</span></h2></section>");
        continue;
      }
      add("peak {} {}; {} reserved{}</span></h2><div class=pair><div><h3>Roles</h3><table "
          "class=roles>",
          human_bytes(memory->peaks.allocated),
          memory->moment ? in_words(*memory->moment, report_.run) : "",
          human_bytes(memory->peaks.reserved),
          memory->capacity ? fmt::format(" of {} ({})", human_bytes(*memory->capacity),
                                         text_of(memory->gpu_name))
                           : "");
      std::vector<Role> roles;
      for (std::size_t i = 0; i < index(Role::cached); ++i) {
        if (memory->at_peak[i] != 0) roles.push_back(static_cast<Role>(i));
      }
      std::ranges::stable_sort(roles, std::greater{},
                               [&](Role role) { return memory->at_peak[index(role)]; });
      for (const Role role : roles)
        add_row(memory->at_peak[index(role)], memory->peaks.allocated, colour_of(role),
                std::string(name_of(role)));
      add("</table></div>");
      add_modules(memory->by_module, memory->peaks.allocated, colour_of(Role::other));
      add("</div>");
      add_lines(*memory);
      add_others(*memory);
      add("</section>");
    }
  }

  void add_slots(const analyzer::LoaderReport& loader) {
    std::map<std::uint32_t, std::string> rows;
    std::size_t slots = 0;
    for (const analyzer::SlotReport& slot : loader.slots) {
      if (slot.worker >= kMostWorkers || slot.slot >= kMostSlots) continue;
      slots = std::max<std::size_t>(slots, slot.slot + 1);
      rows[slot.worker] += "<td>" + in_words(slot.peaks);
    }
    add("<table class=slots><tr><th>");
    for (std::size_t k = 0; k < slots; ++k) add("<th>slot {}", k);
    for (const auto& [worker, cells] : rows) add("<tr><th>worker {}{}", worker, cells);
    add("<tr><th>in use<td>{}</table>", in_words(loader.in_use));
  }

  void add_loaders() {
    if (report_.loaders.empty()) return;
    std::vector<const analyzer::LoaderReport*> loaders = largest_loaders(report_, false);
    loaders.resize(std::min(loaders.size(), kMostLoaders));
    add("<section id=loaders><h2>Loaders <span class=dim>each figure is the largest batch that was "
        "there, in the pinned blocks that it took</span></h2>");
    for (const analyzer::LoaderReport* loader : loaders) {
      add("<h3>{}</h3><p class=dim>{}</p>", text_of(analyzer::title_of(*loader, report_.run)),
          text_of(facts_of(*loader)));
      if (loader->batch_bytes) add_slots(*loader);
    }
    if (loaders.size() < report_.loaders.size())
      add("<p class=dim>And {}, none larger.</p>",
          counted(report_.loaders.size() - loaders.size(), "more loader"));
    add("</section>");
  }

  void add_autograd() {
    const analyzer::AutogradReport& autograd = report_.autograd;
    if (autograd.peak_saved_bytes.value_or(0) == 0) return;
    const Rgb paint = colour_of(Role::saved_for_backward);
    add("<section id=saved><h2>Saved for backward <span class=dim>peak {} {}</span></h2><div "
        "class=pair>",
        human_bytes(*autograd.peak_saved_bytes),
        autograd.moment ? in_words(*autograd.moment, report_.run) : "");
    add_modules(autograd.by_module, *autograd.peak_saved_bytes, paint);
    add("<div><h3>Nodes</h3><table class=nodes>");
    for (std::size_t i = 0; i < std::min(autograd.by_node.size(), kMostRows); ++i)
      add_row(autograd.by_node[i].bytes, *autograd.peak_saved_bytes, paint,
              text_of(autograd.by_node[i].name));
    add("</table></div></div></section>");
  }

  void add_notes() {
    const std::vector<std::string>& caveats = catalog_.caveats;
    if (caveats.empty()) return;
    add("<section id=notes><h2>Notes</h2>");
    for (std::size_t i = 0; i < std::min(caveats.size(), kMostRows); ++i)
      add("<p>{}</p>", text_of(caveats[i], kLongestSentence));
    if (caveats.size() > kMostRows)
      add("<p class=dim>And {} more.</p>", caveats.size() - kMostRows);
    add("</section>");
  }

  const Report& report_;
  const Catalog& catalog_;
  std::string out_;
};

}  // namespace

std::string to_html(const Report& report, Timeline& timeline) {
  const Catalog& catalog = timeline.catalog();
  // The policy forbids every request, whatever a browser makes of the rest.
  std::string page = fmt::format(
      "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
      "'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
      "<meta name=viewport content='width=device-width'>\n<link rel=icon href='data:,'>\n"
      "<title>pinscope: {}</title>\n<style>\n{}</style>\n<main>\n{}</main>\n",
      text_of(catalog.command), kPageStyle, Document(report, catalog).body());
  if (catalog.tracks.empty()) return page;
  const std::size_t room =
      kMostPageBytes - std::min(kMostPageBytes, page.size() + kPageScript.size());
  return fmt::format(
      "{}<script id=data type=application/json>{}</script>\n<script type=module>\n{}</script>\n",
      page, chart_data(timeline, room), kPageScript);
}

}  // namespace pinscope::cli
