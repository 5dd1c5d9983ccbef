/* Does what libraries do to the process that they share with a VM: blocks and handles signals, and acts at exit. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static JavaVM *vm;
static JNIEnv *kept_env;
static jclass main_class;

static void remember(JNIEnv *env, jclass class) {
  (*env)->GetJavaVM(env, &vm);
  kept_env = env;
  main_class = (*env)->NewGlobalRef(env, class);
}

static void *with_signals_blocked(void *is_blocked_again) {
  sigset_t mask;
  sigfillset(&mask);
  pthread_sigmask(SIG_BLOCK, &mask, NULL);
  JNIEnv *env;
  (*vm)->AttachCurrentThread(vm, (void **)&env, NULL);
  jmethodID method = (*env)->GetStaticMethodID(env, main_class, "meetNullInCompiledCode", "()V");
  (*env)->CallStaticVoidMethod(env, main_class, method);
  (*vm)->DetachCurrentThread(vm);
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  *(jboolean *)is_blocked_again = sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGTERM);
  return NULL;
}

JNIEXPORT jboolean JNICALL Java_Main_callFromThreadWithSignalsBlocked(JNIEnv *env, jclass class) {
  remember(env, class);
  jboolean is_blocked_again;
  pthread_t thread;
  pthread_create(&thread, NULL, with_signals_blocked, &is_blocked_again);
  pthread_join(thread, NULL);
  return is_blocked_again;
}

static char *volatile page;

static void open_page(int signal, siginfo_t *info, void *context) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  if (info->si_addr != page || sigismember(&blocked, signal)) _exit(70);
  mprotect(page, 1, PROT_READ | PROT_WRITE);
}

JNIEXPORT void JNICALL Java_Main_installHandler(JNIEnv *env, jclass class) {
  struct sigaction action = {.sa_sigaction = open_page, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESETHAND};
  sigaction(SIGSEGV, &action, NULL);
}

JNIEXPORT jboolean JNICALL Java_Main_touch(JNIEnv *env, jclass class) {
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  *page = 1;
  return *page == 1;
}

static atomic_int ticks;

JNIEXPORT void JNICALL Java_Main_tick(JNIEnv *env, jclass class) { ticks++; }

static void report(void) {
  /* A call that was under way may still count. */
  int before = ticks;
  usleep(100000);
  printf("the daemon runs: %s\n", ticks > before + 1 ? "yes" : "no");
  JNIEnv *env;
  printf("GetEnv: %d\n", (int)(*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8));
  printf("attach: %d\n", (int)(*vm)->AttachCurrentThread(vm, (void **)&env, NULL));
  printf("detach: %d\n", (int)(*vm)->DetachCurrentThread(vm));
  jint (*list)(JavaVM **, jsize, jsize *) = dlsym(RTLD_DEFAULT, "JNI_GetCreatedJavaVMs");
  jsize count;
  list(NULL, 0, &count);
  printf("VMs: %d\n", (int)count);
  jmethodID answer = (*kept_env)->GetStaticMethodID(kept_env, main_class, "answer", "()I");
  printf("a kept JNIEnv works: %d\n", (int)(*kept_env)->CallStaticIntMethod(kept_env, main_class, answer));
  (*kept_env)->DeleteGlobalRef(kept_env, main_class);
}

JNIEXPORT void JNICALL Java_Main_reportAtExit(JNIEnv *env, jclass class) {
  remember(env, class);
  atexit(report);
}
