import static support.Checks.*;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Virtual threads that run one task. Whenever all of them have called {@link #pause}, they are frozen and woken. */
public final class Crowd {
  static final int SIZE = 200;
  /** Enough calls for a method to be optimized. */
  static final int HOT = 20_000;

  interface Task {
    Object run(int id) throws Throwable;
  }

  private static final class Gate {
    volatile boolean isOpen;
  }

  private static volatile Gate gate = new Gate();

  private static final Runnable PARK = () -> {
    Gate mine = gate;
    while (!mine.isOpen) LockSupport.park(mine);
  };

  /** Of several classes, so that the compiler leaves a call in pause and no trap, which would end its frames. */
  private static final Runnable[] IDLE = {() -> {}, () -> {}, () -> {}, () -> {}};

  private static volatile Runnable onPause = PARK;

  final List<Thread> threads = new ArrayList<>();
  private final Object[] results;

  Crowd(int size, Task task) {
    this(size, Thread.ofVirtual().factory(), task);
  }

  Crowd(int size, ThreadFactory factory, Task task) {
    results = new Object[size];
    for (int i = 0; i < size; i++) {
      int id = i;
      threads.add(factory.newThread(unchecked(() -> results[id] = task.run(id))));
      threads.get(i).start();
    }
  }

  public static void pause() {
    onPause.run();
  }

  /** Pauses in the middle of an expression, whose earlier operands are on the operand stack meanwhile. */
  static int pauseFor(int value) {
    pause();
    return value;
  }

  /** Runs the task on this thread, where it does not pause. */
  static void warmUp(int times, Task task) {
    for (int i = 0; i < times; i++) {
      int id = i % SIZE;
      onPause = IDLE[i % IDLE.length];
      unchecked(() -> task.run(id)).run();
    }
    onPause = PARK;
  }

  /** Prints what the task gives in a crowd, before and after it has been run {@code times} more. */
  static void coldAndHot(String label, int times, Task task) throws InterruptedException {
    say(label + ", cold", new Crowd(SIZE, task).finish());
    warmUp(times, task);
    say(label + ", hot", new Crowd(SIZE, task).finish());
  }

  static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) Thread.sleep(1);
  }

  /** Waits until each thread has paused or ended. */
  void awaitPause() throws InterruptedException {
    for (Thread thread : threads) {
      await(() -> !thread.isAlive()
          || LockSupport.getBlocker(thread) == gate && thread.getState() == Thread.State.WAITING);
    }
  }

  /** Freezes the threads once they have paused. Returns whether any is left. */
  boolean freeze() throws InterruptedException {
    awaitPause();
    if (threads.stream().noneMatch(Thread::isAlive)) return false;
    System.gc();
    return true;
  }

  /** Waits until all threads are in the state, for a reason other than a pause, and freezes them. */
  void freezeIn(Thread.State state) throws InterruptedException {
    for (Thread thread : threads) await(() -> thread.getState() == state);
    System.gc();
  }

  void wake() {
    Gate passed = gate;
    gate = new Gate();
    passed.isOpen = true;
    threads.forEach(LockSupport::unpark);
  }

  /** Freezes and wakes the threads until they have ended, and sums up their results. */
  String finish() throws InterruptedException {
    while (freeze()) wake();
    return join();
  }

  /** Sums up the results of threads that do not pause again. */
  String join() throws InterruptedException {
    for (Thread thread : threads) thread.join();
    return results[results.length - 1] + " from the last, hash " + Arrays.toString(results).hashCode() + " from all";
  }
}
