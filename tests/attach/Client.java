import com.sun.tools.attach.VirtualMachine;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import javax.management.MBeanOperationInfo;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import javax.management.Descriptor;

/** Attaches to its own VM, loads agents, and reaches the diagnostic commands as jconsole does. */
public class Client {
  static volatile String seen;

  public static void agentmain(String options, Instrumentation instrumentation) {
    if ("fail".equals(options)) throw new IllegalStateException("the agent's own fault");
    Thread thread = Thread.currentThread();
    boolean hasSystemLoader = thread.getContextClassLoader() == ClassLoader.getSystemClassLoader();
    seen = options + " on " + thread.getName() + ", " + hasSystemLoader + ", " + (instrumentation.getObjectSize("") > 0);
  }

  static void say(String label, Callable<Object> probe) {
    try {
      System.out.println(label + ": " + probe.call());
    } catch (Exception failure) {
      System.out.println(label + ": " + failure.getClass().getName());
    }
  }

  static String jar(String attribute) throws Exception {
    Manifest manifest = new Manifest();
    manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
    manifest.getMainAttributes().putValue(attribute, "Client");
    Path jar = Path.of(attribute + " file.jar").toAbsolutePath();
    new JarOutputStream(Files.newOutputStream(jar), manifest).close();
    return jar.toString();
  }

  static String load(VirtualMachine vm, String jar, String options) throws Exception {
    vm.loadAgent(jar, options);
    return seen;
  }

  static String run(MBeanServerConnection server, String operation, String... words) throws Exception {
    ObjectName bean = new ObjectName("com.sun.management:type=DiagnosticCommand");
    return (String) server.invoke(bean, operation, new Object[] {words}, new String[] {String[].class.getName()});
  }

  public static void main(String[] arguments) throws Exception {
    String pid = Long.toString(ProcessHandle.current().pid());
    VirtualMachine vm = VirtualMachine.attach(pid);
    System.setProperty("greeting", "gr\u00fc\u00df = \u4e16\n");
    say("property", () -> vm.getSystemProperties().get("greeting").equals(System.getProperty("greeting")));
    say("command", () -> vm.getAgentProperties().get("sun.java.command"));
    say("agent", () -> load(vm, jar("Agent-Class"), "a=b c"));
    say("no options", () -> load(vm, jar("Agent-Class"), null));
    say("failing agent", () -> load(vm, jar("Agent-Class"), "fail"));
    say("no Agent-Class", () -> load(vm, jar("Premain-Class"), ""));
    say("no jar", () -> load(vm, "absent.jar", ""));
    say("native agent", () -> {
      vm.loadAgentLibrary("absent");
      return "loaded";
    });

    try (JMXConnector connector = JMXConnectorFactory.connect(new JMXServiceURL(vm.startLocalManagementAgent()))) {
      MBeanServerConnection server = connector.getMBeanServerConnection();
      say("same VM", () -> server.getAttribute(ManagementFactory.getRuntimeMXBean().getObjectName(), "Pid").toString().equals(pid));
      say("threads", () -> run(server, "threadPrint", "-l").contains("\"main\""));
      say("set", () -> run(server, "vmSetFlag", "HeapDumpPath", "'a b'"));
      say("flags", () -> run(server, "vmFlags").contains("-XX:HeapDumpPath=a b "));
      say("bad option", () -> run(server, "threadPrint", "-x"));
      say("local only", () -> run(server, "gcHeapDump", "dump"));
      for (MBeanOperationInfo operation : server.getMBeanInfo(new ObjectName("com.sun.management:type=DiagnosticCommand")).getOperations()) {
        if (!operation.getName().equals("vmSetFlag")) continue;
        Descriptor all = (Descriptor) operation.getDescriptor().getFieldValue("dcmd.arguments");
        for (String name : all.getFieldNames()) {
          Descriptor one = (Descriptor) all.getFieldValue(name);
          say(name, () -> java.util.Arrays.toString(one.getFieldValues("dcmd.arg.type", "dcmd.arg.isMandatory", "dcmd.arg.isOption", "dcmd.arg.position")));
        }
      }
    }
    vm.detach();
  }
}
