import static support.Checks.*;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.VMOption;
import java.lang.management.ManagementFactory;
import java.util.Map;

/** What operators' tools read and set: flags, the VM's name and version, and the counters of sun.management. */
public class Main {
  static final HotSpotDiagnosticMXBean BEAN = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);

  static String describe(String name) {
    VMOption option = BEAN.getVMOption(name);
    return option.getValue() + " " + option.getOrigin() + (option.isWriteable() ? " writeable" : "");
  }

  static void set(String name, String value) {
    try {
      BEAN.setVMOption(name, value);
      say("set " + name, describe(name));
    } catch (IllegalArgumentException refused) {
      say("refused " + name + "=" + value, describe(name));
    }
  }

  static Object internal(String bean, String getter) throws Exception {
    Object instance = Class.forName("sun.management.ManagementFactoryHelper").getMethod("get" + bean).invoke(null);
    return Class.forName("sun.management." + bean).getMethod(getter).invoke(instance);
  }

  static class Fresh {
    static final Object VALUE = new Object();
  }

  static String messageOfNull() {
    try {
      return ((Object) null).toString();
    } catch (NullPointerException expected) {
      return expected.getMessage();
    }
  }

  public static void main(String[] args) throws Exception {
    for (String name : new String[] {"G1ReservePercent", "MaxMetaspaceSize", "ObjectAlignmentInBytes", "HeapDumpPath"}) {
      say(name, describe(name));
    }
    set("HeapDumpOnOutOfMemoryError", "TRUE");
    set("HeapDumpOnOutOfMemoryError", "perhaps");
    set("HeapDumpPath", "two words");
    set("HeapDumpGzipLevel", "12");
    set("MinHeapFreeRatio", "5");
    set("G1ReservePercent", "5");
    set("ShowCodeDetailsInExceptionMessages", "false");
    say("the message afterwards", messageOfNull());
    say("the writeable are listed", BEAN.getDiagnosticOptions().stream().anyMatch(it -> it.getName().equals("HeapDumpPath")));

    Runtime.Version version = Runtime.Version.parse(System.getProperty("java.vm.version"));
    say("the VM has the JDK's version", version.equalsIgnoreOptional(Runtime.version()));
    say("its name", System.getProperty("java.vm.name").endsWith("OpenJDK 64-Bit Server VM"));

    long safepoints = (Long) internal("HotspotRuntimeMBean", "getSafepointCount");
    System.gc();
    say("a collection is a safepoint", (Long) internal("HotspotRuntimeMBean", "getSafepointCount") > safepoints);
    long classes = (Long) internal("HotspotClassLoadingMBean", "getInitializedClassCount");
    garbage = Fresh.VALUE;
    say("initialized classes are counted", (Long) internal("HotspotClassLoadingMBean", "getInitializedClassCount") > classes);
    say("classes have a size", (Long) internal("HotspotClassLoadingMBean", "getLoadedClassSize") > 0);
    say("the VM has threads of its own", !((Map<?, ?>) internal("HotspotThreadMBean", "getInternalThreadCpuTimes")).isEmpty());
  }
}
