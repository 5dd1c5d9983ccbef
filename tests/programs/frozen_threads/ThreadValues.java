import static support.Checks.*;

import java.lang.reflect.Method;

/** What belongs to a thread follows it from one stack and carrier to the next. */
final class ThreadValues {
  static final ThreadLocal<int[]> LOCAL = new ThreadLocal<>();

  /** Uses ScopedValue by reflection, since it is a preview in JDK 21. */
  static final class Scoped {
    final Class<?> type = Class.forName("java.lang.ScopedValue");
    final Object key = type.getMethod("newInstance").invoke(null);
    final Method where = type.getMethod("where", type, Object.class), orElse = type.getMethod("orElse", Object.class);
    final Method run = where.getReturnType().getMethod("run", Runnable.class);

    Scoped() throws ReflectiveOperationException {}

    void bind(Object value, Block block) throws ReflectiveOperationException {
      run.invoke(where.invoke(null, key, value), unchecked(block));
    }

    Object get() throws ReflectiveOperationException {
      return orElse.invoke(key, "unbound");
    }
  }

  static Object identity(int id) {
    Thread self = Thread.currentThread();
    LOCAL.set(new int[] {id});
    Crowd.pause();
    return Thread.currentThread() == self ? LOCAL.get()[0] : -1;
  }

  static void check() throws Exception {
    Crowd.coldAndHot("thread locals", Crowd.HOT, ThreadValues::identity);
    Scoped scoped = new Scoped();
    say("scoped values", new Crowd(Crowd.SIZE, id -> {
      StringBuilder seen = new StringBuilder();
      scoped.bind(id, () -> {
        scoped.bind(-id, () -> seen.append(Traces.even(50, () -> "inner ")).append(scoped.get()));
        Crowd.pause();
        seen.append(", outer ").append(scoped.get());
      });
      return seen + ", then " + scoped.get();
    }).finish());
  }
}
