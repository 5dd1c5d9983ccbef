import java.security.*;
import java.util.PropertyPermission;
import java.util.concurrent.Callable;

/** Stack inspection and package access under a security manager, which only JDK 17 allows unasked. */
public class Main {
  static void show(String label, Callable<?> action) {
    try {
      System.out.println(label + ": " + action.call());
    } catch (Throwable thrown) {
      System.out.println(label + ": throws " + thrown);
    }
  }

  static String read(String property) {
    return System.getProperty(property, "unset");
  }

  static class Early {
    static Object use() { return sun.misc.SignalHandler.class; }
  }

  static class Late implements sun.misc.SignalHandler {
    @Override public void handle(sun.misc.Signal signal) {}
  }

  static class Refused extends javax.naming.NamingException {}

  public static void main(String[] args) throws Exception {
    ProtectionDomain own = Main.class.getProtectionDomain();
    Policy.setPolicy(new Policy() {
      @Override
      public boolean implies(ProtectionDomain domain, Permission permission) {
        return domain == own && permission.equals(new PropertyPermission("granted", "read"));
      }
    });
    var nothing = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, null)});
    Security.setProperty("package.access", Security.getProperty("package.access") + ",javax.naming.");
    Early.use();
    System.setSecurityManager(new SecurityManager());

    show("granted", () -> read("granted"));
    show("denied", () -> read("user.home"));
    PrivilegedAction<String> action = () -> read("granted");
    show("narrowed", () -> AccessController.doPrivileged(action, nothing));
    PrivilegedAction<String> nested = () -> AccessController.doPrivileged(action);
    show("privileged again", () -> AccessController.doPrivileged(nested, nothing));
    show("through reflection", () -> Main.class.getDeclaredMethod("read", String.class).invoke(null, "granted"));
    Runnable inThread = () -> show("inherited by a thread", () -> read("granted"));
    Thread thread = AccessController.doPrivileged((PrivilegedAction<Thread>) () -> new Thread(inThread), nothing);
    thread.start();
    thread.join();
    show("restricted package in code", () -> sun.misc.Unsafe.class);
    show("restricted package by name", () -> Class.forName("jdk.internal.misc.VM"));
    show("array of a restricted class", () -> Class.forName("[Lsun.misc.Signal;"));
    show("restricted, but used before", () -> sun.misc.SignalHandler.class);
    show("such a superinterface", () -> Late.class);
    show("restricted superclass", () -> Refused.class);
    show("new loader", () -> new ClassLoader() {});
  }
}
