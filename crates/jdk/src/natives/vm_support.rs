//! What the VM tells tools about itself, such as its arguments.

use davit_platform::temporary;
use davit_platform::vectors;
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::mirror;
use davit_runtime::{Handle, Mutator, Result, call, strings, vm};

use crate::commands::vm::{initial_property, options_text};
use crate::jni::{platform_string, platform_strings};

natives! {
    "jdk/internal/misc/VM" {
        "getRuntimeArguments()[Ljava/lang/String;" => vm_arguments,
    }
    "jdk/internal/vm/VMSupport" {
        "initAgentProperties(Ljava/util/Properties;)Ljava/util/Properties;" => add_agent_properties,
        "getVMTemporaryDirectory()Ljava/lang/String;" =>
            |thread: &mut Mutator<'s>| platform_string(thread, temporary::folder().as_os_str()),
    }
    "jdk/internal/platform/CgroupMetrics" {
        "isContainerized0()Z" => |_: &mut Mutator| vm().machine.is_containerized(),
    }
    "jdk/internal/vm/vector/VectorSupport" {
        "registerNatives()I" => |_: &mut Mutator| 0,
        "getMaxLaneCount(Ljava/lang/Class;)I" => |thread: &mut Mutator, element: Handle| {
            mirror::basic_type(thread.get(element)).map_or(-1, |element| (vectors::preferred_bytes() / element.size()) as i32)
        },
        // The JDK infers these from the widest vectors, and names its math routines by them.
        "getCPUFeatures()Ljava/lang/String;" => |thread: &mut Mutator<'s>| {
            strings::new(thread, if vectors::preferred_bytes() > 16 { "avx, avx2" } else { "" })
        },
    }
}

static PROPERTIES: KnownClass = KnownClass::new("java/util/Properties");
static SET_PROPERTY: KnownMethod =
    PROPERTIES.method("setProperty", "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;");

pub(super) fn vm_arguments<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    platform_strings(thread, &vm().options.arguments)
}

fn add_agent_properties<'s>(thread: &mut Mutator<'s>, properties: Handle<'s>) -> Result<Handle<'s>> {
    let command = initial_property("sun.java.command").unwrap_or_default();
    for (name, value) in [("sun.java.command", &*command), ("sun.jvm.args", &options_text()), ("sun.jvm.flags", "")] {
        let (name, value) = (strings::new(thread, name)?, strings::new(thread, value)?);
        call(thread, &SET_PROPERTY, &[properties.into(), name.into(), value.into()])?;
    }
    Ok(properties)
}
