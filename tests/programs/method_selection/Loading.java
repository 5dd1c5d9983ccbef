import static java.lang.reflect.Modifier.PUBLIC;

import java.util.*;
import java.util.concurrent.atomic.AtomicInteger;
import support.ClassBuilder;

/** What the VM does for class loaders that make up their classes. */
class Loading extends ClassLoader {
  final AtomicInteger requests = new AtomicInteger();

  Class<?> define(String name, String superclass) {
    byte[] bytes = new ClassBuilder(PUBLIC, name, superclass, List.of()).build();
    return defineClass(name, bytes, 0, bytes.length);
  }

  /** Like many old loaders, it does not check whether it has the class already. */
  @Override
  public Class<?> loadClass(String name) throws ClassNotFoundException {
    if (name.startsWith("java.")) {
      return super.loadClass(name);
    }
    requests.incrementAndGet();
    return define(name, ClassBuilder.OBJECT);
  }

  static void race() throws InterruptedException {
    Loading loader = new Loading();
    List<Thread> threads = new ArrayList<>();
    synchronized (loader) {
      for (int count = 0; count < 3; count++) {
        Thread thread = new Thread(() -> {
          try {
            Class.forName("Raced", false, loader);
          } catch (ClassNotFoundException e) {
            throw new AssertionError(e);
          }
        });
        threads.add(thread);
        thread.start();
        while (thread.getState() != Thread.State.BLOCKED) {
          Thread.yield();
        }
      }
    }
    for (Thread thread : threads) {
      thread.join();
    }
    System.out.println("requests of racing threads: " + loader.requests);
  }

  static void deepHierarchy() throws ClassNotFoundException {
    Loading loader = new Loading();
    Class<?> top = loader.define("Deep0", ClassBuilder.OBJECT), bottom = top;
    for (int depth = 1; depth < Integer.getInteger("depth", 300); depth++) {
      bottom = loader.define("Deep" + depth, bottom.getName());
    }
    System.out.println("deep hierarchy: " + top.isAssignableFrom(Class.forName(bottom.getName(), true, loader)));
  }
}
