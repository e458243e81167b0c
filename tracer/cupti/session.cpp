#include "tracer/cupti/session.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tracer/core/symbols.h"
#include "tracer/cupti/library.h"
#include "tracer/hooks/hook.h"

namespace pinscope::tracer {

constinit CuptiFunctions g_cupti = {};
PINSCOPE_THREAD_LOCAL bool t_call_is_recorded = false;

namespace {

enum class Session : std::uint8_t { untried, wanted_by_job, changing, attached, over };

constexpr const char* kTaken = "CUPTI was left to another client, such as torch.profiler or Nsight";

std::atomic<Session> g_session = Session::untried;
CUpti_SubscriberHandle g_subscriber = nullptr;
pid_t g_attached_in = 0;
bool g_has_activity = false;
PINSCOPE_THREAD_LOCAL bool t_is_changing = false;

bool cupti_setting_is(const char* value) {
  const char* setting = std::getenv("PINSCOPE_CUPTI");
  return setting != nullptr && std::strcmp(setting, value) == 0;
}

void report_blind(const char* reason) {
  record(format::Blind{"driver_memory", reason});
  if (cupti_setting_is("activity")) record(format::Blind{"gpu_activity", reason});
}

const char* reason_for(CUptiResult result) {
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return kTaken;
  static constinit std::array<char, 160> reason = {};
  const char* name = nullptr;
  g_cupti.cuptiGetResultString(result, &name);
  std::snprintf(reason.data(), reason.size(), "CUPTI refused with %s",
                name != nullptr ? name : "an unknown error");
  return reason.data();
}

#define PINSCOPE_FIND(name)                                                                  \
  g_cupti.name = reinterpret_cast<decltype(g_cupti.name)>(find_next_symbol(#name, version)); \
  has_all = has_all && g_cupti.name != nullptr;

bool find_callback_functions(const char* version) {
  bool has_all = true;
  PINSCOPE_CUPTI_CALLBACK_FUNCTIONS(PINSCOPE_FIND)
  return has_all;
}

bool find_activity_functions(const char* version) {
  bool has_all = true;
  PINSCOPE_CUPTI_ACTIVITY_FUNCTIONS(PINSCOPE_FIND)
  return has_all;
}

// A PyTorch that has not loaded CUPTI may have one linked in, and two would get in each other's
// way.
void load_library(const char* name) {
  decltype(&dlopen) open = nullptr;
  if (find_next_symbol("cuptiSubscribe") == nullptr && find_next(Hook::alloc_cpu) == nullptr &&
      find_symbol("dlopen", open)) {
    open(name, RTLD_LAZY | RTLD_LOCAL);
  }
}

// Null once it has subscribed, and otherwise why not.
const char* subscribe(const char* library) {
  if (std::getenv("CUDA_INJECTION64_PATH") != nullptr) return kTaken;
  if (!find_callback_functions(library)) load_library(library);
  if (!find_callback_functions(library)) return "no CUPTI for the job's CUDA could be loaded";
  u32 version = 0;
  g_cupti.cuptiGetVersion(&version);
  // CUDA 12.0 is 18. From CUDA 13 on, the number is the toolkit's.
  if ((version < 18 || version > 99) && version / 10000 != 13)
    return "the job's CUPTI is of neither CUDA 12 nor 13";
  CUptiResult result = g_cupti.cuptiSubscribe(&g_subscriber, on_driver_event, nullptr);
  if (result != CUPTI_SUCCESS) return reason_for(result);
  result = enable_driver_callbacks(g_subscriber);
  if (result == CUPTI_SUCCESS) return nullptr;
  g_cupti.cuptiUnsubscribe(g_subscriber);
  return reason_for(result);
}

void flush_at_exit() {
  // A forked child has none of CUPTI's threads.
  if (g_session == Session::attached && g_attached_in == getpid()) flush_activity();
}

void begin_activity(const char* library) {
  const CUptiResult result =
      find_activity_functions(library) ? start_activity() : CUPTI_ERROR_NOT_SUPPORTED;
  if (result != CUPTI_SUCCESS) return record(format::Blind{"gpu_activity", reason_for(result)});
  g_has_activity = true;
  record(format::Property{"gpu_activity", "on"});
  // Registered after the driver's own handlers, so it runs before them.
  std::atexit(flush_at_exit);
}

void give_way() {
  if (t_is_changing) return;
  for (int i = 0; i < 50'000 && g_session == Session::changing; ++i) usleep(100);
  Session session = Session::untried;
  if (g_session.compare_exchange_strong(session, Session::wanted_by_job) ||
      session != Session::attached || g_attached_in != getpid() ||
      !g_session.compare_exchange_strong(session, Session::changing)) {
    return;
  }
  const ScopedValue changing(t_is_changing, true);
  if (g_has_activity) stop_activity();
  g_cupti.cuptiUnsubscribe(g_subscriber);
  report_blind(kTaken);
  g_session = Session::over;
}

int call_after_giving_way(Hook hook, void* first, void* second, void* third, void* fourth) {
  give_way();
  return call_next(hook, first, second, third, fourth);
}

}  // namespace

void attach_cupti(const char* runtime_version) {
  Session session = g_session.load(std::memory_order_relaxed);
  if (session > Session::wanted_by_job || t_stream.busy || !is_traced() ||
      !g_session.compare_exchange_strong(session, Session::changing)) {
    return;
  }
  if (!cupti_setting_is("memory") && !cupti_setting_is("activity")) {
    g_session = Session::over;
    return;
  }
  const int error = errno;
  const ScopedValue changing(t_is_changing, true);
  const char* library =
      std::strstr(runtime_version, ".12") != nullptr ? "libcupti.so.12" : "libcupti.so.13";
  const char* refusal = session == Session::wanted_by_job ? kTaken : subscribe(library);
  if (refusal != nullptr) {
    report_blind(refusal);
  } else {
    g_attached_in = getpid();
    record(format::Property{"cupti", "on"});
    if (cupti_setting_is("activity")) begin_activity(library);
  }
  g_session = refusal == nullptr ? Session::attached : Session::over;
  errno = error;
}

// None of these has more than four arguments.
#define PINSCOPE_CLIENT_HOOK(name) \
  PINSCOPE_CUDA_HOOK(name, call_after_giving_way, (void* a, void* b, void* c, void* d), a, b, c, d)
PINSCOPE_CLIENT_HOOK(cuptiSubscribe)
PINSCOPE_CLIENT_HOOK(cuptiSubscribe_v2)
PINSCOPE_CLIENT_HOOK(cuptiActivityRegisterCallbacks)
PINSCOPE_CLIENT_HOOK(cuptiActivityRegisterTimestampCallback)
PINSCOPE_CLIENT_HOOK(cuptiFinalize)

}  // namespace pinscope::tracer
