/* Preloaded, it makes the machine faulty in the ways that its variables name. */

#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN: the parameters' names are libc's */

/* $CLOCK_AHEAD seconds. */
int clock_gettime(clockid_t clock, struct timespec* time) {
  const int status = (int)syscall(SYS_clock_gettime, clock, time);
  const char* seconds = getenv("CLOCK_AHEAD");
  if (status == 0 && clock == CLOCK_REALTIME && seconds != NULL) time->tv_sec += atol(seconds);
  return status;
}

/* No shared mapping of a file under $UNMAPPABLE. */
void* mmap(void* address, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  const char* folder = getenv("UNMAPPABLE");
  char link[64];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (folder != NULL && (flags & MAP_SHARED) != 0 && readlink(link, path, sizeof path - 1) > 0 &&
      strncmp(path, folder, strlen(folder)) == 0) {
    errno = ENODEV;
    return MAP_FAILED;
  }
  return (void*)syscall(SYS_mmap, address, bytes, protection, flags, descriptor, offset);
}

/* What is under $ON_LUSTRE says that it is. */
int statfs(const char* path, struct statfs* status) {
  const int result = (int)syscall(SYS_statfs, path, status);
  const char* folder = getenv("ON_LUSTRE");
  if (folder != NULL && strncmp(path, folder, strlen(folder)) == 0) status->f_type = 0x0bd00bd0;
  return result;
}

/* NOLINTEND */
